<?php
namespace local_lmsfer\task;

/** Confirms one course's members. Moodle retries the task if it fails. */
class sync_course extends \core\task\adhoc_task {
    public function execute(): void {
        if (\local_lmsfer\service::address()) {
            \local_lmsfer\members::sync_course($this->get_custom_data()->course);
        }
    }
}
