<?php
defined('MOODLE_INTERNAL') || die();

$plugin->component = 'local_lmsfer';
$plugin->version = 2027010800;
$plugin->release = '0.2.0';
$plugin->requires = 2024100700; // Moodle 4.5.
$plugin->maturity = MATURITY_BETA;
