# A list of posts. The image is a data URL, so it needs no entry under `hosts`.
name: Team news
triggers:
  - name: Team news
    description: Show the latest posts from the team's blog.
    parameters:
      tag: {type: string, optional: true, description: Only posts with this tag}
steps:
  posts:
    value:
      - title: Search now understands part numbers
        excerpt: Type any piece of a part number, with or without its dashes, and the catalogue finds it.
        author: Catalogue team
        date: 2026-03-12
        tags: [search, release]
        url: https://example.com/news/part-numbers
        image: >-
          data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 90 60'>
          <path fill='%234f6bed' d='M0 0h90v60H0z'/><g fill='none' stroke='white' stroke-width='4'
          stroke-linecap='round'><circle cx='42' cy='27' r='11'/><path d='m51 36 8 8'/></g></svg>
      - title: What we learnt from the March outage
        excerpt: A full disk stopped checkout for 19 minutes. Here is the timeline, and the three alerts we added.
        author: Platform team
        date: 2026-03-05
        tags: [incident]
        url: https://example.com/news/march-outage
      - title: Returns take two days, down from five
        excerpt: Refunds now start when the carrier scans the parcel, not when it reaches the warehouse.
        author: Support team
        date: 2026-02-24
        tags: [release]
        url: https://example.com/news/faster-returns
  chosen:
    for_each: steps.posts
    when: not input.tag or input.tag in item.tags
    value: "{{ item }}"
views:
  - layout: post-list
    title: Team news
    posts: "{{ steps.chosen }}"
