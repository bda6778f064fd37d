from django.urls import include, path

from lms_fer.console.views import (
    audit,
    departments,
    monitoring,
    people,
    platform_removal,
    platforms,
    setup,
    sign_in,
    site,
)

platform_urlpatterns = [
    path("", platforms.edit_platform, name="platform"),
    path("keys/", platforms.create_read_key, name="create-platform-key"),
    path("revoke/<int:row_id>/", platform_removal.revoke_read_key, name="revoke-platform-key"),
    path("endpoints/", platforms.create_endpoint, name="create-platform-endpoint"),
    path("retry/<int:row_id>/", platforms.retry_deliveries, name="retry-platform-endpoint"),
    path(
        "stop-sending/<int:row_id>/",
        platform_removal.delete_endpoint,
        name="delete-platform-endpoint",
    ),
    path("deployments/<int:row_id>/", platforms.set_deployment_ids, name="change-platform"),
    path(
        "unregister/<int:row_id>/", platform_removal.delete_registration, name="unregister-platform"
    ),
    path("new-secret/", platform_removal.rotate_embed_secret, name="rotate-platform-secret"),
    path("remove/", platform_removal.delete_platform, name="delete-platform"),
]

department_urlpatterns = [
    path("", departments.edit_department, name="edit-department"),
    path("remove/", departments.delete_department, name="delete-department"),
    path(
        "courses/",
        departments.assign_courses,
        {"is_assigned": True},
        name="assign-department-courses",
    ),
    path(
        "courses/remove/",
        departments.assign_courses,
        {"is_assigned": False},
        name="unassign-department-courses",
    ),
    path("managers/", departments.add_manager, name="add-department-manager"),
    path(
        "managers/<int:person_id>/remove/",
        departments.remove_manager,
        name="remove-department-manager",
    ),
]

sign_in_urlpatterns = [
    path("", sign_in.edit_provider, name="oidc-settings"),
    path("remove/", sign_in.delete_provider, name="oidc-remove"),
    path("test/", sign_in.start_test, name="oidc-test"),
    path("test/result/", sign_in.show_test_result, name="oidc-result"),
    path("groups/", sign_in.create_mapping, name="oidc-map-group"),
    path("groups/<int:row_id>/remove/", sign_in.delete_mapping, name="oidc-unmap-group"),
    path(
        "passwords/enable/",
        sign_in.set_passwords_allowed,
        {"is_allowed": True},
        name="oidc-enable-passwords",
    ),
    path(
        "passwords/disable/",
        sign_in.set_passwords_allowed,
        {"is_allowed": False},
        name="oidc-disable-passwords",
    ),
]

urlpatterns = [
    path("", site.edit_site_settings, name="console"),
    path("set-up/<slug:secret>/", setup.create_first_admin, name="set-up"),
    path("notice/", site.edit_notice, name="notice"),
    path("intervals/", site.list_intervals, name="intervals"),
    path("intervals/site/", site.set_interval, name="set-site-interval"),
    path("intervals/courses/<int:course_id>/", site.set_interval, name="set-course-interval"),
    path(
        "intervals/activities/<int:activity_id>/", site.set_interval, name="set-activity-interval"
    ),
    path("courses/", monitoring.list_course_stats, name="all-courses"),
    path("queue/", monitoring.show_queue_stats, name="queue"),
    path("audit/", audit.list_audit_events, name="audit"),
    path("mail/", people.list_undelivered_mail, name="mail"),
    path("people/", people.list_users, name="people"),
    path("people/<int:person_id>/", people.set_user_active, name="change-person"),
    path(
        "people/<int:person_id>/admin/", people.set_site_role, {"role": "admin"}, name="set-admin"
    ),
    path(
        "people/<int:person_id>/instructor/",
        people.set_site_role,
        {"role": "instructor"},
        name="set-instructor",
    ),
    path(
        "people/<int:person_id>/password-link/",
        people.create_password_link,
        name="create-password-link",
    ),
    path("people/<int:person_id>/disconnect/", sign_in.unlink_identity, name="unlink-identity"),
    path("departments/", departments.list_departments, name="departments"),
    path("departments/<int:department_id>/", include(department_urlpatterns)),
    path("sign-in/", include(sign_in_urlpatterns)),
    path("lms/", platforms.list_platforms, name="platforms"),
    path("lms/register/", platforms.register_lti_platform, name="register-platform"),
    path("lms/add-site/", platforms.add_embed_platform, name="add-platform"),
    path("lms/moodle-plugin.zip", platforms.download_moodle_plugin, name="moodle-plugin"),
    path("lms/<int:platform_id>/", include(platform_urlpatterns)),
]
