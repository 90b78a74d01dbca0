"""Chromium and Firefox behind one driver, with the few things that the page tests ask of them."""

import base64
import re
import shutil
import subprocess
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.wait import WebDriverWait

PHONE, SIDEWAYS, DESK = (390, 700), (740, 340), (1280, 800)

# What reaches past the side of the window, or spills out of its own box. The marks of a forest are
# placed about a point, and so may do that.
_OVERFLOWING = """
const width = document.documentElement.clientWidth;
return [...document.body.querySelectorAll("*")].filter((each) => {
  const box = each.getBoundingClientRect();
  if (!box.width || each.closest("select, svg *") || each.matches("input")) return false;
  const spills = each.clientWidth && each.scrollWidth > each.clientWidth + 1;
  return (spills && !each.closest(".plot, .axis")) || box.right > width + 1 || box.left < -1;
}).map((each) => each.outerHTML.slice(0, 120));
"""


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def launch(name):
    """The programs are named, as Selenium would otherwise download its own."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = _program("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        arguments = "--headless", "--no-sandbox", "--disable-dev-shm-usage", "--lang=en-US"
        arguments += ("--hide-scrollbars",)  # As on a phone and on paper.
        start, service = webdriver.Chrome, webdriver.ChromeService(_program("chromedriver"))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = _program("firefox-esr", "firefox")
        arguments = ("--headless",)
        start, service = webdriver.Firefox, webdriver.FirefoxService(_program("geckodriver"))
    for argument in arguments:
        options.add_argument(argument)
    options.enable_bidi = True
    return Browser(start(options, service))


class Browser:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, address, size=DESK):
        self.resize(size)
        self.driver.get(address if isinstance(address, str) else address.as_uri())
        return self

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size, strict=True))
        window = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=window, viewport=viewport)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """Of those that can be seen."""
        script = "return [...document.querySelectorAll(arguments[0])]"
        script += ".filter((each) => each.checkVisibility()).map((each) => each.innerText)"
        return self.run(script, selector)

    def text(self, selector="body"):
        return "\n".join(self.texts(selector))

    def wait_for(self, text):
        """While one page replaces another, a script may fail or give nothing."""
        script = "return document.readyState === 'complete' && document.body.innerText"
        wait = WebDriverWait(self.driver, 30, 0.1, [WebDriverException])
        wait.until(lambda _: text in (self.run(script) or ""))

    def overflowing(self):
        return self.run(_OVERFLOWING)

    def complaints(self):
        """Errors in scripts, and whatever the page's policy stopped. Firefox keeps no such log."""
        is_logged = self.driver.name == "chrome"
        return [each["message"] for each in self.driver.get_log("browser")] if is_logged else []

    @contextmanager
    def as_printed(self):
        """In Chromium only."""
        send = self.driver.execute_cdp_cmd
        send("Emulation.setEmulatedMedia", {"media": "print"})
        try:
            yield
        finally:
            send("Emulation.setEmulatedMedia", {"media": ""})

    def pdf(self):
        """On A4, and not shrunk to fit."""
        options = PrintOptions()
        options.page_width, options.page_height, options.shrink_to_fit = 21.0, 29.7, False
        return base64.b64decode(self.driver.print_page(options))

    def lost_on_paper(self):
        """The numbers of the page that its print lacks, and the words that touch a sheet's edge."""
        command = [_program("pdftotext"), "-bbox", "-", "-"]
        sheets = subprocess.run(command, input=self.pdf(), capture_output=True, check=True).stdout
        words = ElementTree.fromstring(sheets).findall(".//{*}word")
        printed = "".join(word.text or "" for word in words)
        numbers = set(re.findall(r"\d[\d.,]*\d", self.text()))
        choices = self.run("return [...document.querySelectorAll('option')].map(e => e.text)")
        lost = [each for each in numbers if each not in printed and each not in " ".join(choices)]
        width, least_margin = 595, 20  # In points.
        return lost + [
            each.text for each in words if float(each.get("xMax")) > width - least_margin
        ]
