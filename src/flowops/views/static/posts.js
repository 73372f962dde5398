// The `post-list` layout.

/** Create an image that removes itself on error, as when the CSP blocks its host. */
function drawThumbnail(source) {
  if (typeof source !== "string" || !/^(https?:\/\/|data:image\/)/i.test(source)) return null;
  const onerror = ({ target }) => target.remove();
  return createNode("img.thumbnail", { alt: "", referrerpolicy: "no-referrer", onerror, src: source });
}

function drawPost({ item: post, actions }) {
  const byline = [asText(post.author), formatDate(post.date)].filter(Boolean).join(" · ");
  const tags = drawBadges(post.tags, { toned: false });
  const buttons = drawActions(actions);
  const body = createNode(
    "div.post-words",
    {},
    createNode("h3", {}, drawLink(asText(post.title) || "Untitled", post.url)),
    byline && createNode("p.byline", {}, byline),
    !isBlank(post.excerpt) && createNode("p.excerpt", {}, drawCollapsible(asText(post.excerpt))),
    (tags.length > 0 || buttons) && createNode("footer", {}, createNode("div.tags", {}, tags), buttons),
  );
  return createNode("li.post", {}, createNode("article", {}, body, drawThumbnail(post.image)));
}

function drawPosts(_, entries) {
  const content = createNode("ul.posts");
  const getSearchText = ({ title, excerpt, author, tags }) => [title, excerpt, author, tags].map(asText).join(" ");
  return { content, ...createPagedList(content, entries, { size: 5, noun: "posts", draw: drawPost, getSearchText }) };
}
