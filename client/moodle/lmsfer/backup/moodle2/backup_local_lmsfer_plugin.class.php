<?php
defined('MOODLE_INTERNAL') || die();

/** Adds the course's capture setting to backups and course copies. */
class backup_local_lmsfer_plugin extends backup_local_plugin {
    protected function define_course_plugin_structure(): backup_plugin_element {
        $setting = new backup_nested_element('capture', null, ['enabled']);
        $enabled = get_config('local_lmsfer', 'course' . $this->task->get_courseid());
        $setting->set_source_array([(object) ['enabled' => (int) $enabled]]);
        $wrapper = new backup_nested_element($this->get_recommended_name());
        $plugin = $this->get_plugin_element();
        $plugin->add_child($wrapper);
        $wrapper->add_child($setting);
        return $plugin;
    }
}
