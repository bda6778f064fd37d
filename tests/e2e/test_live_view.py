from playwright.sync_api import expect


def test_live_view_replaces_its_counts_when_it_cannot_refresh(demo_server, browser):
    page = browser.new_page()
    page.goto(demo_server.metadata["link"])
    page.goto(f"{demo_server.url}/as/instructor/courses/{demo_server.metadata['course']}/live/")
    content = page.locator("[data-live-content]")
    expect(content).not_to_be_empty()

    browser.set_offline(True)
    expect(page.locator("[data-live-error=offline]")).to_be_visible()
    expect(content).to_be_empty()

    browser.set_offline(False)
    expect(content).not_to_be_empty()
    expect(page.locator("[data-live-error]:visible")).to_have_count(0)

    browser.clear_cookies()
    expect(page.locator("[data-live-error=signed-out]")).to_be_visible()
    expect(content).to_be_empty()
