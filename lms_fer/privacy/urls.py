from django.urls import path

from lms_fer.privacy import api, views

urlpatterns = [
    path("account/data/", views.show_personal_data, name="my-data"),
    path("account/erase/", views.erase_own_data, name="erase"),
    path("api/v1/me/export/", api.ExportView.as_view(), name="api-export"),
    path("api/v1/me/data/", api.ErasureView.as_view(), name="api-erase"),
]
