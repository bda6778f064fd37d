// A hidden tab's own timers may be held back to one a minute. A worker's are not.
onmessage = ({ data: { id, ms } }) => setTimeout(() => postMessage(id), ms);
