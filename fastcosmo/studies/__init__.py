"""Many fits: of several models and data sets, of parts of the data, of rival relations, and of mocks."""
