from django.urls import path

from lms_fer.demo import views

urlpatterns = [
    path("", views.choose_role, name="demo"),
    path("<slug:secret>/", views.unlock_demo, name="enter-demo"),
]
