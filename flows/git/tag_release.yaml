# An approval before a write. `ask` and writes are barriers, so their order in the file is all the guard it needs.
name: Tag release
triggers:
  - name: Tag release
    description: Tag this repository's latest commit as a release, once the person agrees. Nothing is pushed.
    parameters:
      version: {type: string, description: "Such as 1.4.0", pattern: '^[0-9]+\.[0-9]+\.[0-9]+$'}
steps:
  head:
    read_only: true
    command: {argv: [git, log, "-1", "--format=%h %s"]}
  taken:
    read_only: true
    command: {argv: [git, tag, --list, "v{{ input.version }}"]}
  refuse:
    when: steps.taken.stdout
    fail: v{{ input.version }} exists already.
  approve:
    ask: Tag {{ steps.head.stdout | trim }} as v{{ input.version }}?
  tag:
    # The commit that was approved, even if another has landed since.
    command: {argv: [git, tag, "v{{ input.version }}", "{{ steps.head.stdout | split | first }}"]}
returns:
  - Tagged v{{ input.version }}. Publish it with `git push origin v{{ input.version }}`.
