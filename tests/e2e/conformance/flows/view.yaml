description: A tool with a view, so that there is a resource to list and read.
triggers:
  - name: Show planets
views:
  - layout: table
    rows: [{name: Mercury}, {name: Venus}]
