"""The megamaser likelihood and its mocks."""
