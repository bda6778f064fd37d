<?php
namespace local_lmsfer;

/** Confirms the roles and groups of the users that the lms-fer server already knows. */
class members {
    // The server accepts a token of at most 64 KB.
    private const BATCH_SIZE = 50;

    /** Returns the claims "groups" and "limited_to_groups" for $userid in $course. */
    public static function get_group_claims(\stdClass $course, int $userid): array {
        global $DB;
        // groups_get_all_groups() would filter by what the current user may see.
        $sql = "SELECT g.id FROM {groups} g JOIN {groups_members} m ON m.groupid = g.id WHERE g.courseid = ? AND m.userid = ?";
        $parameters = [$course->id, $userid];
        if ($course->defaultgroupingid) {
            $sql .= " AND g.id IN (SELECT groupid FROM {groupings_groups} WHERE groupingid = ?)";
            $parameters[] = $course->defaultgroupingid;
        }
        return [
            'groups' => array_map('strval', $DB->get_fieldset_sql($sql, $parameters)),
            'limited_to_groups' => groups_get_course_groupmode($course) == SEPARATEGROUPS
                && !has_capability('moodle/site:accessallgroups', \context_course::instance($course->id), $userid),
        ];
    }

    /** Returns "instructor", "learner", or null if $userid has no access to $course. */
    private static function get_role(\stdClass $course, int $userid): ?string {
        global $DB;
        $context = \context_course::instance($course->id);
        if (!$DB->record_exists('user', ['id' => $userid, 'deleted' => 0, 'suspended' => 0])) {
            return null;
        }
        $enrolled = is_enrolled($context, $userid, '', true);
        if (has_capability('local/lmsfer:viewreport', $context, $userid)) {
            return $enrolled || has_capability('moodle/course:view', $context, $userid) ? 'instructor' : null;
        }
        // The second condition is Moodle's rule for the Learner role of an LTI launch.
        $learner = has_capability('local/lmsfer:capture', $context, $userid)
            || (has_capability('mod/lti:view', $context, $userid) && !has_capability('mod/lti:manage', $context, $userid));
        return $enrolled && $learner ? 'learner' : null;
    }

    /** Sends the role and groups of each member of $courseid. A deleted course has no roles. */
    public static function sync_course(string $courseid): void {
        global $DB;
        $course = ctype_digit($courseid) ? $DB->get_record('course', ['id' => $courseid]) : null;
        $subjects = events::send_event('list_members', ['course' => $courseid])['members'];
        foreach (array_chunk(array_filter($subjects, 'ctype_digit'), self::BATCH_SIZE) as $batch) {
            $members = array_map(function (string $subject) use ($course): array {
                $role = $course ? self::get_role($course, $subject) : null;
                return ['sub' => $subject, 'role' => $role] + ($role ? self::get_group_claims($course, $subject) : []);
            }, $batch);
            events::send_event('confirm_members', ['course' => $courseid, 'members' => $members]);
        }
    }

    /** Queues a sync of $courseid for the next cron run, unless one is already queued. */
    public static function queue_sync(string $courseid): void {
        $task = new task\sync_course();
        $task->set_custom_data(['course' => $courseid]);
        \core\task\manager::queue_adhoc_task($task, true);
    }
}
