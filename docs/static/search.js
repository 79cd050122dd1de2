// Sphinx's search finds whole pages, and lists them by the alphabet. This points each result at the page's best section,
// quotes that section, and ranks it by how much it says of the query. conf.py supplies PAGES.
"use strict";

const QUERY = (new URLSearchParams(location.search).get("q") ?? "").trim().toLowerCase();
const STEMS = splitQuery(QUERY)
  .filter((word) => word.length > 1 && !stopwords.has(word))
  // A stem's last letter may not be the word's own, as in "symmetri".
  .map((word) => new Stemmer().stemWord(word).replace(/(?<=...)i$/, ""));
const PATTERNS = [QUERY, ...STEMS].map(
  (text) => new RegExp("(?<![a-z])" + text.replace(/[^\w\s]/g, "\\$&"), "gi"),
);
const QUOTE_LENGTH = 200; // in characters

// Each mention counts, up to three. One in the heading counts most, and the whole query counts twice.
function relevance({ title, text }) {
  const scores = PATTERNS.map(
    (pattern) => (title.match(pattern) ? 5 : 0) + Math.min(3, text.match(pattern)?.length ?? 0),
  );
  return scores.reduce((sum, score) => sum + score, scores[0]);
}

function quote(text) {
  const place = PATTERNS.map((pattern) => text.search(pattern)).find((index) => index >= 0) ?? 0;
  const start = text.lastIndexOf(" ", place - QUOTE_LENGTH / 3) + 1;
  const end = text.indexOf(" ", start + QUOTE_LENGTH);
  return (start ? "… " : "") + (end < 0 ? text.slice(start) : text.slice(start, end) + " …");
}

// Sphinx calls this for each result, which is [page, title, anchor, description, score, file, kind].
Scorer.score = (result) => {
  const [page, , anchor, , score, , kind] = result;
  const { forUsers, sections } = PAGES[page];
  const weight = forUsers ? 3 : 1;
  if (kind === "object" || kind === "index") return weight * Math.min(score / 2, 8);
  const section =
    sections.find((each) => "#" + each.anchor === anchor) ??
    sections.reduce((best, each) => (relevance(each) > relevance(best) ? each : best));
  result[1] = section === sections[0] ? section.title : `${sections[0].title} › ${section.title}`;
  result[2] = "#" + section.anchor;
  result[3] = quote(section.text);
  return weight * relevance(section);
};
