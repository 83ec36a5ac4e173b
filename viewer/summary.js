// The head of the page: the findings, and how far to trust the profile.

/** Findings quote source in backquotes. @param {string} finding */
function findingItem(finding) {
  const parts = finding.split(/`([^`]+)`/);
  return element("li", {}, ...parts.map((part, i) => (i % 2 ? element("code", {}, part) : part)));
}

/** @param {Profile} profile */
function showSummary(profile) {
  document.title = `${profile.title} · vmprof`;
  byId("title").textContent = byId("title").title = profile.title;
  byId("findings").append(...profile.findings.filter(Boolean).map(findingItem));
  byId("warning").textContent = profile.warning;
  byId("trust").textContent = profile.trust;
  const sources = profile.files.filter((file) => file.text !== undefined).length;
  byId("source-notice").hidden = !sources;
  byId("source-notice").append(
    `This page holds the source text of ${formatCount(sources, "file")}. To share it without, make it with `,
    element("code", {}, "--no-source"),
    ".",
  );
}
