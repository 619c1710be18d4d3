"""segtrain review in this process and as one of its own, and the sound that a page renders."""

import base64
import json
import re
import subprocess
import urllib.error
import urllib.request
from urllib.parse import urlencode

import numpy as np

from segtrain.alignments.audio_finder import AudioFinder
from segtrain.alignments.reader import StoredAlignment
from segtrain.base.progress import Progress
from segtrain.review.editor.realigning import Realigner
from segtrain.review.editor.server import application
from segtrain.review.editor.state import Review
from tests.helpers import COMMAND, FIRST

# The page's own audio graph, rendered into memory in place of a loudspeaker.
OFFLINE_AUDIO = """
window.AudioContext = function ({ sampleRate }) {
  window.rendering = new OfflineAudioContext(1, 3 * sampleRate, sampleRate);
  return window.rendering;
};
"""
# As bytes, since Playwright takes seconds to hand over so many numbers one by one.
RENDERED_AS_URL = """async () => {
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([(await rendering.startRendering()).getChannelData(0)]));
  return new Promise((resolve) => (reader.onload = () => resolve(reader.result)));
}"""


def rendered_sound(page):
    """The first 3 s of what it has begun to play."""
    page.wait_for_selector("button.playing")
    _, _, encoded = page.evaluate(RENDERED_AS_URL).partition(",")
    return np.frombuffer(base64.b64decode(encoded), np.float32).astype(float)


def with_join_at(words, number, time):
    return [*words[:number], words[number] | {"end": time}, words[number + 1] | {"start": time}, *words[number + 2 :]]


class Client:
    """The editor's server, without a process or a browser."""

    def __init__(self, folder):
        alignment = StoredAlignment(folder)
        self.review = Review(alignment, AudioFinder(None), Progress())
        self.http = application(self.review, Realigner(alignment, None), "secret").test_client()

    def get(self, path, **query):
        return self.http.get(path, query_string={"token": "secret"} | query)

    def post(self, path, utterance, body):
        return self.http.post(path, query_string={"token": "secret", "id": utterance["id"]}, json=body)

    def rows(self):
        """As a page has them once it has asked for news."""
        return self.get("/rows", since=0).json["rows"]

    def open(self, name=FIRST):
        return self.get("/utterance", id=name).json

    def save(self, utterance, **changes):
        return self.post("/utterance", utterance, utterance | changes)

    def retype(self, utterance, text, **changes):
        return self.post("/realign", utterance, utterance | {"text": text} | changes).json


class Connection:
    def __init__(self, address):
        self.address = address
        self.root, self.token = address.split("?token=")

    def ask(self, path, body=None, headers=None, **query):
        """The status, and the answer."""
        url = f"{self.root}{path}?{urlencode({'token': self.token} | query)}"
        request = urllib.request.Request(url, body and json.dumps(body).encode(), headers or {})
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read()


class Server(Connection):
    def __init__(self, folder, *options):
        command = [*COMMAND, "review", folder, "--no-browser", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        first_line = self.process.stdout.readline()
        super().__init__(re.search(r"http://\S+", first_line)[0])

    def stop(self):
        """As Ctrl-C does. Returns the rest of the screen."""
        self.process.terminate()
        screen, _ = self.process.communicate(timeout=60)
        return screen

    def kill(self):
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()
