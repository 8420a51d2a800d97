"""Headless Chromium. Run with a page, it prints the seconds that the page takes to open."""
import os
import shutil
import sys
from pathlib import Path

FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --window-size=1200,800")


def start_chromium():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def seconds_to_open(driver, page):
    """From the start of navigation to the first frame after the page's script has drawn."""
    driver.get("about:blank")
    driver.get(Path(page).resolve().as_uri())
    return driver.execute_async_script(
        "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now() / 1000)))")


if __name__ == "__main__":
    with start_chromium() as chromium:
        print(min(seconds_to_open(chromium, sys.argv[1]) for _ in range(3)))
