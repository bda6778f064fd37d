from typing import Any

from django.conf import settings

from lms_fer.commands import ProjectCommand
from lms_fer.model_registry import get_active_weights_directory
from lms_fer_ml import registry


class Command(ProjectCommand):
    help = "Export the active models' graphs, so that a server without PyTorch can serve them."

    def handle(self, *args: Any, **options: Any) -> None:
        for weights_directory in map(get_active_weights_directory, registry.EXPORTERS):
            graph_directory = registry.get_or_export_graphs(settings.GRAPH_CACHE, weights_directory)
            if not registry.is_bundled(weights_directory) and registry.can_export():
                try:
                    graph_directory = registry.store_graphs(weights_directory, settings.GRAPH_CACHE)
                except OSError as error:
                    self.stderr.write(f"Cannot copy the graphs to {weights_directory}: {error}")
            self.stdout.write(f"The graphs of {weights_directory.name} are in {graph_directory}")
