"""The commands. `backup` and `restore` use the data that the other groups have stored."""

import io
import zipfile

from PIL import Image

from lms_fer_ml.face.evaluation import frames
from lms_fer_ml.training import datasets
from tests.support import handwriting_samples as samples
from tests.support import videos
from tests.support.commands import get_command_output

FILE_COUNT = 10
VIDEO_SECONDS = 10
ERASED_PERSON_COUNT = 2
STROKES_BY_KIND = {
    "math": samples.X_PLUS_4_STROKES,
    "line": samples.SENTENCE_STROKES,
    "character": samples.CHINESE_CHARACTER_STROKES,
}


def has_line_count(line_count):
    return lambda output: output.count("\n") == line_count


def measure_files(timer, site, command, file_contents):
    """Time `command` on a directory of `file_contents`."""
    input_directory = site.work_directory / command[-1]
    input_directory.mkdir()
    for index, file_content in enumerate(file_contents):
        (input_directory / f"{index}.jpg").write_bytes(file_content)
    if site.scale == 1:  # Exports any missing graph into the cache, which the sizes share.
        get_command_output(site.work_directory / "site", *command, input_directory / "0.jpg")
    label = f"`{' '.join(command)}` on {FILE_COUNT} images"
    timer.time_command(
        label,
        [*command, input_directory],
        has_line_count(FILE_COUNT * site.scale),
        first_line_label=f"{label}: the first result",
    )


def measure_models(timer, site):
    file_count = FILE_COUNT * site.scale
    rows = datasets.read_dataset(site.portraits_path)[:file_count]
    portraits = [frames.pad_to_frame(row.image) for row in rows]
    measure_files(timer, site, ["analyze"], portraits)
    images = [Image.open(io.BytesIO(portraits[0]))] * VIDEO_SECONDS * site.scale
    video_path = videos.write_video(site.work_directory / "lesson.mp4", images)
    label = f"`analyze` on a video of {VIDEO_SECONDS} frames, one a second"
    timer.time_command(label, ["analyze", video_path], has_line_count(len(images)))
    for kind, strokes in STROKES_BY_KIND.items():
        image = samples.encode_png(255 - samples.render_strokes(strokes))
        measure_files(timer, site, ["recognize", kind], [image] * file_count)


def measure_backups(timer, site):
    backup_path = site.work_directory / "backup.zip"
    timer.time_command(
        "`backup` of all the data above",
        ["backup", backup_path],
        lambda output: output.startswith("Wrote"),
    )
    # Without the site's revocation log, the restored site is on hold.
    variables = {"LMS_FER_DATA_DIR": str(site.work_directory / "restored")}
    timer.time_command(
        "`restore` of that backup",
        ["restore", backup_path],
        lambda output: "on hold" in output,
        **variables,
    )
    usernames = [person.username for person in site.people[: ERASED_PERSON_COUNT * site.scale]]
    timer.time_command(
        f"`reopen`, erasing {ERASED_PERSON_COUNT} people",
        ["reopen", "--erase", *usernames],
        lambda output: output.startswith("The site is open"),
        **variables,
    )


def measure_group(timer, site):
    measure_models(timer, site)
    measure_backups(timer, site)
    plugin_path = site.work_directory / "plugin.zip"
    timer.time_command(
        "`moodle-plugin`, which has no input",
        ["moodle-plugin", "--output", plugin_path],
        lambda _: zipfile.is_zipfile(plugin_path),
    )
