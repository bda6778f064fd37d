"""Departments and their managers."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from lms_fer.courses.models.people import Person


class Department(models.Model):
    name = models.CharField(_("name"), max_length=200, unique=True)
    # The Monday of the latest week for which a digest was queued.
    digested_week = models.DateField(null=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class DepartmentManager(models.Model):
    """Lets `person` read the published totals of the courses of `department`, and nothing else."""

    department = models.ForeignKey(Department, models.CASCADE, related_name="managers")
    person = models.ForeignKey(Person, models.CASCADE, related_name="manager_roles")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["department", "person"], name="unique_manager")
        ]
