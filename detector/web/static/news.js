// Keeping up with the server: jobs, models, and what other tabs have changed.

import { connection, pause, query, queue, request } from "./api.js";
import { loadEntries, writeCount } from "./labels.js";
import { state, takeClasses, update } from "./state.js";

const POLL_MILLISECONDS = { idle: 1000, running: 400 };

const inTurn = queue();
const recoveries = [];
let cursor = null;
let latest = null;

/** For what should be tried again when the server answers after a request was lost. */
export const onRecovery = (listener) => recoveries.push(listener);

export function takeNews(news, hasLabels = true) {
  const { job, models, report, unreadable, versions = {} } = news;
  for (const [id, version] of Object.entries(versions)) if (state.images.has(id)) state.images.get(id).version = version;
  if (hasLabels) {
    loadEntries(news.entries, news.is_whole);
    takeClasses(news.classes);
    cursor = news.cursor;
  }
  // Drawing the page again for nothing would disturb a selection of text.
  const text = JSON.stringify({ ...news, entries: null, cursor });
  if (text !== latest || state.outage) update({ job, models, report, unreadable, hasWinner: news.has_winner, outage: null });
  latest = text;
}

/** Resolves when the page has all that the server had at the time of the call. */
export const catchUp = () =>
  inTurn(async () => {
    for (let isFresh = false; !isFresh; ) {
      const writes = writeCount();
      const news = await request("GET", `news?${query({ since: cursor, watch: state.current })}`);
      takeNews(news, (isFresh = writes === writeCount()));
    }
  });

export async function keepUp() {
  for (let failures = 0; ; ) {
    await pause(POLL_MILLISECONDS[state.job.state] ?? POLL_MILLISECONDS.idle);
    try {
      await catchUp();
      if (failures || connection.wasLost) {
        connection.wasLost = false;
        for (const listener of recoveries) listener();
      }
      failures = 0;
    } catch (error) {
      if (++failures > 1 || !error.isLost) update({ outage: error.message }); // one lost request is no outage
    }
  }
}
