<?php
namespace local_lmsfer\task;

/** Queues a sync of every course, for changes that have no course event, such as an expired enrolment. */
class sync_courses extends \core\task\scheduled_task {
    public function get_name(): string {
        return get_string('synccourses', 'local_lmsfer');
    }

    public function execute(): void {
        if (!\local_lmsfer\service::address()) {
            return;
        }
        foreach (\local_lmsfer\events::send_event('list_courses')['courses'] as $courseid) {
            \local_lmsfer\members::queue_sync($courseid);
        }
    }
}
