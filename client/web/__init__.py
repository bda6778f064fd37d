"""The browser client: the scripts and styles that Django serves from static/."""
