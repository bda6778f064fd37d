"""Loads observations as columns, for exports."""

import json
from collections.abc import Sequence
from typing import Any

from django.db.models import JSONField, QuerySet, TextField
from django.db.models.functions import Cast

from lms_fer.capture.models import Snapshot

JSON_FIELD_NAMES = {field.name for field in Snapshot._meta.fields if isinstance(field, JSONField)}

type Columns = dict[str, Sequence[Any]]


class ColumnLoader:
    """Loads the Snapshot fields `names` of analyzed snapshots, in capture order."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        expressions = [
            Cast(name, TextField()) if name in JSON_FIELD_NAMES else name for name in names
        ]
        observations = Snapshot.objects.filter_analyzed().order_by("captured_at", "seq")
        self.queryset: QuerySet = observations.values_list(*expressions)

    def load_columns(self, **filters: Any) -> Columns:
        transposed_rows = list(zip(*self.queryset.filter(**filters), strict=True))
        columns: Columns = dict(
            zip(self.names, transposed_rows or [()] * len(self.names), strict=True)
        )
        # One JSON document per column is decoded faster than one per value.
        for name in JSON_FIELD_NAMES.intersection(self.names):
            texts = [text or "null" for text in columns[name]]
            columns[name] = json.loads(f"[{','.join(texts)}]")
        return columns
