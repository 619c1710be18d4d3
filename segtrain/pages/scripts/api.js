// The editor's requests to segtrain review. Each carries the token from the page's address.
import { Sound } from "sound";
import { WIDEST_SECONDS } from "stage";

const token = new URLSearchParams(location.search).get("token");
const UNREACHABLE = "segtrain review does not answer. Start it again, and open the new address that it prints.";
const SPARE_SECONDS = 3;

export class Refusal extends Error {
  /** `current` is the utterance as it is stored, if a change was made to an older version of it. */
  constructor(message, current = null) {
    super(message);
    this.current = current;
  }
}

async function request(path, query, body) {
  const url = `${path}?${new URLSearchParams({ ...query, token })}`;
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(url, options).catch(() => null);
  if (!response) throw new Refusal(UNREACHABLE);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: UNREACHABLE }));
  throw new Refusal(answer.error, answer.current);
}

export const get = async (path, query = {}) => (await request(path, query)).json();
export const post = async (path, query, body) => (await request(path, query, body)).json();

/** Keeps the stretch of audio that was asked for last, with some more on both sides. */
export class SoundCache {
  #kept = null;

  covering(utterance, start, end) {
    const kept = this.#kept;
    const source = `${utterance.recording} ${utterance.channel}`;
    const last = Math.min(end, start + WIDEST_SECONDS);
    if (kept?.source === source && kept.start <= start && last <= kept.end) return kept.sound;
    const spare = Math.min(Math.max(SPARE_SECONDS, (last - start) / 2), WIDEST_SECONDS / 10);
    // Whole seconds are whole samples at every rate.
    const stretch = { start: Math.max(0, Math.floor(start - spare)), end: Math.ceil(last + spare) };
    const sound = request("sound", { id: utterance.id, ...stretch })
      .then((response) => response.arrayBuffer())
      .then((wave) => new Sound(wave, stretch.start));
    this.#kept = { source, ...stretch, sound };
    sound.catch(() => {
      if (this.#kept?.sound === sound) this.#kept = null;
    });
    return sound;
  }
}
