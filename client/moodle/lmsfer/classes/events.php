<?php
namespace local_lmsfer;

/** Sends signed events to the lms-fer server. */
class events {
    private const PAGE_TIMEOUT_SECONDS = 3;
    private const TASK_TIMEOUT_SECONDS = 60;

    /** Sends $event with $claims, and returns the decoded response. Throws moodle_exception on failure. */
    public static function send_event(string $event, array $claims = [], int $timeout = self::TASK_TIMEOUT_SECONDS): array {
        global $CFG;
        require_once($CFG->libdir . '/filelib.php');
        $token = service::sign_claims(['event' => $event] + $claims, 'lms-fer-events');
        $curl = new \curl();
        $body = $curl->post(service::address() . '/embed/events/', http_build_query(['token' => $token], '', '&'),
            ['CURLOPT_TIMEOUT' => $timeout, 'CURLOPT_FOLLOWLOCATION' => false]);
        $status = $curl->get_info()['http_code'] ?? 0;
        $response = json_decode((string) $body, true);
        if ($status !== 200 || !is_array($response)) {
            $cause = $curl->error ?: "HTTP $status " . shorten_text(trim(preg_replace('/\s+/', ' ', strip_tags($body))), 300);
            throw new \moodle_exception('eventfailed', 'local_lmsfer', '', ['event' => $event, 'cause' => $cause]);
        }
        return $response;
    }

    /** Sends $event during a page request. A failure is logged, so that an outage cannot block a logout. */
    public static function notify_server(string $event, array $claims): void {
        try {
            self::send_event($event, $claims, self::PAGE_TIMEOUT_SECONDS);
        } catch (\moodle_exception $error) {
            error_log($error->getMessage());
        }
    }
}
