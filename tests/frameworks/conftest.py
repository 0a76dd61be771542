"""The tests in on_gpu/ need their framework's Python and a GPU, so other tests and the suites start them."""

collect_ignore = ["on_gpu"]
