<?php
// A course's switch, and the way to its report.

use local_lmsfer\service;

require(__DIR__ . '/../../config.php');

$course = get_course(required_param('id', PARAM_INT));
$context = context_course::instance($course->id);
require_login($course);
require_capability('local/lmsfer:viewreport', $context);

$PAGE->set_url('/local/lmsfer/course.php', ['id' => $course->id]);
$PAGE->set_pagelayout('incourse');
$PAGE->set_title(get_string('engagement', 'local_lmsfer'));
$PAGE->set_heading($course->fullname);

$action = optional_param('action', '', PARAM_ALPHA);
if (in_array($action, ['on', 'off'])) {
    require_sesskey();
    require_capability('moodle/course:update', $context);
    service::set_enabled($course->id, $action === 'on');
    if ($action === 'off') {
        \local_lmsfer\events::notify_server('capture_off', ['course' => (string) $course->id]);
    }
    redirect($PAGE->url);
}
if ($action === 'report') {
    // A page of its own, so that the token is new however long the last page was open.
    require_sesskey();
    header('Cache-Control: no-store');
    $token = html_writer::empty_tag('input', ['type' => 'hidden', 'name' => 'token', 'value' => service::token($course, 'instructor')]);
    // Overrides a site-wide Referrer-Policy that would send "Origin: null".
    echo html_writer::empty_tag('meta', ['name' => 'referrer', 'content' => 'strict-origin']);
    echo html_writer::tag('form', $token, ['method' => 'post', 'action' => service::address() . '/embed/enter/']);
    echo html_writer::script('document.forms[0].submit()');
    exit;
}

$state = service::is_on($course->id) ? 'on' : 'off';
echo $OUTPUT->header();
echo $OUTPUT->heading(get_string('engagement', 'local_lmsfer'));
echo html_writer::tag('p', get_string("is$state", 'local_lmsfer'));
if (has_capability('moodle/course:update', $context)) {
    $switch = $state === 'on' ? 'off' : 'on';
    echo $OUTPUT->single_button(new moodle_url($PAGE->url, ['action' => $switch]), get_string("turn$switch", 'local_lmsfer'));
}
$report = new moodle_url($PAGE->url, ['action' => 'report', 'sesskey' => sesskey()]);
echo html_writer::link($report, get_string('openreport', 'local_lmsfer'), ['class' => 'btn btn-primary', 'target' => '_blank']);
echo $OUTPUT->footer();
