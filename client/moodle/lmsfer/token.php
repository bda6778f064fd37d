<?php
// A fresh token for the embed script.

define('AJAX_SCRIPT', true);
// The script's polling must not prevent Moodle's session timeout.
define('NO_SESSION_UPDATE', true);
require(__DIR__ . '/../../config.php');

$course = get_course(required_param('course', PARAM_INT));
$moduleid = optional_param('module', 0, PARAM_INT);
$module = $moduleid ? get_fast_modinfo($course)->get_cm($moduleid) : null;

// Moodle would send its own errors with the status 200.
http_response_code(403);
require_login($course, false, $module, false, true);
require_sesskey();
if (\local_lmsfer\service::may_capture($course->id)) {
    http_response_code(200);
    header('Content-Type: text/plain');
    header('Cache-Control: no-store');
    echo \local_lmsfer\service::token($course, 'learner', $module, optional_param('chapter', 0, PARAM_INT));
}
