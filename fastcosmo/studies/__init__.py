"""Many fits: of several models and data sets, of parts of the data, and of mocks."""
