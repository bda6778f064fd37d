<?php
namespace local_lmsfer;

/** What Moodle knows of the lms-fer server: where it is, and how to vouch for a person to it. */
class service {
    public static function address(): string {
        return get_config('local_lmsfer', 'secret') ? rtrim(get_config('local_lmsfer', 'server'), '/') : '';
    }

    public static function is_on(int $courseid): bool {
        return self::address() && get_config('local_lmsfer', "course$courseid");
    }

    public static function may_capture(int $courseid): bool {
        // Not while a teacher is logged in as a learner: the face would be the teacher's.
        // A learner's token after "Switch role to Student" would make the teacher a learner.
        $context = \context_course::instance($courseid);
        return self::is_on($courseid) && !\core\session\manager::is_loggedinas() && !is_role_switched($courseid)
            && has_capability('local/lmsfer:capture', $context, null, false)
            && !has_capability('local/lmsfer:viewreport', $context, null, false);
    }

    public static function set_enabled(int $courseid, bool $enabled): void {
        set_config("course$courseid", $enabled ? 1 : null, 'local_lmsfer');
    }

    /** Returns a JWT of $claims for $audience, valid for five minutes. */
    public static function sign_claims(array $claims, string $audience): string {
        global $CFG;
        $claims += ['iss' => $CFG->wwwroot, 'aud' => $audience, 'exp' => time() + 5 * MINSECS];
        return \Firebase\JWT\JWT::encode($claims, get_config('local_lmsfer', 'secret'), 'HS256');
    }

    /** Returns a keyed hash of $value, so that a session id can be compared without being disclosed. */
    public static function hash_value(string $value): string {
        return hash_hmac('sha256', "local_lmsfer $value", get_config('local_lmsfer', 'secret'));
    }

    /** Returns true if $module is an LTI link to the report, which is not a lesson. */
    private static function is_report_link(\cm_info $module): bool {
        global $DB;
        return $module->modname === 'lti' && preg_match('/^lms_fer_view=report\s*$/m',
            $DB->get_field('lti', 'instructorcustomparameters', ['id' => $module->instance]) ?? '');
    }

    /** The ids are those of Moodle's LTI launches, so both ways reach the same person and course. */
    public static function token(\stdClass $course, string $role, ?\cm_info $module = null, int $chapterid = 0): string {
        global $DB, $USER;
        $plain = fn(string $title) => html_entity_decode(format_string($title), ENT_QUOTES);
        $claims = [
            'sub' => (string) $USER->id,
            'sid' => self::hash_value(session_id()),
            'name' => fullname($USER),
            'role' => $role,
            'course' => (string) $course->id,
            'course_title' => $plain($course->fullname),
        ] + members::get_group_claims($course, $USER->id);
        if ($module && !self::is_report_link($module)) {
            $claims['activity'] = $module->modname === 'lti' ? (string) $module->instance : "cm-$module->id";
            $claims['activity_title'] = $plain($module->name);
            // Every unnamed section is called "New section", so its number identifies it better.
            $claims['activity_section'] = $plain($module->get_section_info()->name ?: get_string('section') . " $module->sectionnum");
            $chapter = $module->modname === 'book'
                ? $DB->get_record('book_chapters', ['id' => $chapterid, 'bookid' => $module->instance, 'hidden' => 0], 'id, title')
                : null;
            if ($chapter) {
                $claims['activity'] .= "-chapter-$chapter->id";
                $claims['activity_title'] .= ': ' . $plain($chapter->title);
            }
        }
        return self::sign_claims($claims, 'lms-fer');
    }

    /** Every page of the course tells the capture window that the learner is still there. */
    public static function add_script(\core\hook\output\before_footer_html_generation $hook): void {
        global $PAGE, $USER;
        if (during_initial_install() || $PAGE->course->id == SITEID || !self::may_capture($PAGE->course->id)
                || in_array($PAGE->pagelayout, ['embedded', 'frametop', 'redirect'])) {
            return;
        }
        $query = ['course' => $PAGE->course->id, 'module' => $PAGE->cm->id ?? 0, 'sesskey' => sesskey()];
        if ($PAGE->pagetype === 'mod-book-view') {
            $query['chapter'] = $PAGE->url->get_param('chapterid') ?? 0;
        }
        $hook->add_html(\html_writer::tag('script', '', [
            'src' => self::address() . '/static/embed.js',
            'async' => 'async',
            'data-token-url' => (new \moodle_url('/local/lmsfer/token.php', $query))->out(false),
            'data-user' => $USER->id,
            'data-button' => $PAGE->cm && !self::is_report_link($PAGE->cm) ? 'corner' : 'none',
            'data-label' => get_string('start', 'local_lmsfer'),
            'data-capturing-label' => get_string('capturing', 'local_lmsfer'),
        ]));
    }
}
