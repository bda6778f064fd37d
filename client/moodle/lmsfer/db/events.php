<?php
defined('MOODLE_INTERNAL') || die();

$handlers = [
    'user_loggedin' => 'handle_login',
    'user_loggedout' => 'handle_logout',
    'course_deleted' => 'handle_course_deletion',
] + array_fill_keys([
    'user_enrolment_updated',
    'user_enrolment_deleted',
    'role_assigned',
    'role_unassigned',
    'group_member_added',
    'group_member_removed',
    'group_deleted',
    'course_updated',
], 'handle_membership_change');

$observers = [];
foreach ($handlers as $eventname => $handler) {
    $observers[] = ['eventname' => "\\core\\event\\$eventname", 'callback' => "\\local_lmsfer\\observer::$handler"];
}
