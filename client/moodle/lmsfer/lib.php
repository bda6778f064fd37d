<?php

function local_lmsfer_extend_navigation_course(navigation_node $navigation, stdClass $course, context $context): void {
    if (\local_lmsfer\service::address() && has_capability('local/lmsfer:viewreport', $context)) {
        $url = new moodle_url('/local/lmsfer/course.php', ['id' => $course->id]);
        $navigation->add(get_string('engagement', 'local_lmsfer'), $url, navigation_node::TYPE_SETTING, null, 'lmsfer');
    }
}
