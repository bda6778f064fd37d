from django.urls import reverse


def test_framed_page_offers_window_first_and_states_lti_limit(site_fixture):
    url = reverse("activity", args=[site_fixture.activity.pk])
    browser = site_fixture.learner.browser
    framed_html = browser.get(url, headers={"Sec-Fetch-Dest": "iframe"}).text
    assert framed_html.count("data-ticket") == 1
    assert framed_html.index("data-ticket") < framed_html.index('class="preview"')
    assert "cannot see which other pages" in framed_html
    assert "cannot see which other pages" not in browser.get(url).text


def test_instructor_is_redirected_to_preview(site_fixture):
    activity_id = site_fixture.activity.pk
    response = site_fixture.instructor.browser.get(reverse("activity", args=[activity_id]))
    assert response.url == reverse("lesson-preview", args=[activity_id])


def test_decline_returns_to_local_page_only(site_fixture):
    url = reverse("decide", args=[site_fixture.course.pk])
    browser = site_fixture.unconsented_learner.browser
    assert browser.post(url, {"back": "/activities/1/window/"}).url == "/activities/1/window/"
    course_url = reverse("course", args=[site_fixture.course.pk])
    assert browser.post(url, {"back": "https://other.test/"}).url == course_url
