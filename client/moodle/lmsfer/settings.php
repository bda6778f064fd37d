<?php
defined('MOODLE_INTERNAL') || die();

if ($hassiteconfig) {
    $settings = new admin_settingpage('local_lmsfer', get_string('pluginname', 'local_lmsfer'));
    $settings->add(new admin_setting_configtext('local_lmsfer/server',
        get_string('server', 'local_lmsfer'), get_string('server_help', 'local_lmsfer'), '', PARAM_URL));
    $settings->add(new admin_setting_configpasswordunmask('local_lmsfer/secret',
        get_string('secret', 'local_lmsfer'), get_string('secret_help', 'local_lmsfer'), ''));
    $ADMIN->add('localplugins', $settings);
}
