description: A run that reports its progress, and one that fails.
triggers:
  - name: test_tool_with_progress
  - name: test_error_handling
  - name: test_logging_tool
steps:
  first: {value: 1}
  second: {value: "{{ steps.first + 1 }}"}
  third: {value: "{{ steps.second + 1 }}"}
  stop: {only: [test_error_handling], fail: This tool always fails.}
returns: ["{{ steps.third }} steps ran"]
