<?php
defined('MOODLE_INTERNAL') || die();

/** Restores the course's capture setting. */
class restore_local_lmsfer_plugin extends restore_local_plugin {
    protected function define_course_plugin_structure(): array {
        return [new restore_path_element('lmsfer_capture', $this->get_pathfor('/capture'))];
    }

    public function process_lmsfer_capture(array $data): void {
        \local_lmsfer\service::set_enabled($this->task->get_courseid(), (bool) $data['enabled']);
    }
}
