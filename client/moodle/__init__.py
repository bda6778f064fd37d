"""Package data: the Moodle plugin's source files, in lmsfer/."""
