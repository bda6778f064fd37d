<?php
namespace local_lmsfer;

/** Forwards logouts and membership changes to the lms-fer server. */
class observer {
    // Holds the previous login, whose Moodle session can expire without a logout event.
    private const COOKIE_NAME = 'MOODLE_LMSFER_LOGIN';
    private const COOKIE_LIFETIME_SECONDS = 12 * HOURSECS;

    /** Ends the lms-fer sign-ins of the user who was logged in before in this browser. */
    public static function handle_login(\core\event\user_loggedin $event): void {
        if (!service::address() || NO_MOODLE_COOKIES) {
            return;
        }
        $cookie = $_COOKIE[self::COOKIE_NAME] ?? '';
        [$userid, $sid, $signature] = array_pad(explode('-', is_string($cookie) ? $cookie : ''), 3, '');
        if ($userid != $event->objectid && hash_equals(service::hash_value("$userid-$sid"), $signature)) {
            events::notify_server('logout', ['sub' => $userid, 'sid' => $sid]);
        }
        $login = $event->objectid . '-' . service::hash_value(session_id());
        self::set_cookie($login . '-' . service::hash_value($login));
    }

    public static function handle_logout(\core\event\user_loggedout $event): void {
        if (!service::address()) {
            return;
        }
        $sid = service::hash_value($event->other['sessionid'] ?? '');
        events::notify_server('logout', ['sub' => (string) $event->objectid, 'sid' => $sid]);
        self::set_cookie('');
    }

    public static function handle_membership_change(\core\event\base $event): void {
        if (service::address() && $event->courseid > SITEID) {
            members::queue_sync($event->courseid);
        }
    }

    public static function handle_course_deletion(\core\event\course_deleted $event): void {
        service::set_enabled($event->objectid, false);
        self::handle_membership_change($event);
    }

    /** An empty $value deletes the cookie. */
    private static function set_cookie(string $value): void {
        global $CFG;
        if (!headers_sent()) {
            setcookie(self::COOKIE_NAME, $value, time() + self::COOKIE_LIFETIME_SECONDS, $CFG->sessioncookiepath,
                $CFG->sessioncookiedomain, is_moodle_cookie_secure(), true);
        }
    }
}
