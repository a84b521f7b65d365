"""The boundary search: inputs at the values and sizes where a program changes. docs/boundaries.md is the manual.

`search` is the way in, and `context` holds what all parts share. There are two halves:

- Values (`value_examples`). `sides` says where each primitive has a boundary, `branches` turns a program into a
  function from inputs to their sides, and `bisection` closes in on where those change. `special_values` need no search.
- Sizes (`shape_examples`). `size_search` traces many sizes to see where the program changes, `code_constants` suggests
  some, and `reference_cost` limits them.
"""
