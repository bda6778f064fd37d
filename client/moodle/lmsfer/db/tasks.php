<?php
defined('MOODLE_INTERNAL') || die();

$tasks = [
    [
        'classname' => \local_lmsfer\task\sync_courses::class,
        'minute' => 'R',
        'hour' => '*',
        'day' => '*',
        'month' => '*',
        'dayofweek' => '*',
    ],
];
