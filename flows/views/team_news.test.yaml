tests:
  - name: keeps the posts with the tag
    tool: team_news
    arguments: {tag: incident}
    expect:
      contains: "[What we learnt from the March outage](https://example.com/news/march-outage)"
      views:
        - posts: [{author: Platform team}]
  - name: says so when no post has the tag
    tool: team_news
    arguments: {tag: gardening}
    expect:
      contains: Nothing to show.
