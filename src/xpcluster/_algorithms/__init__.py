"""The algorithms, each written once against the array API and `Rows`. None of them knows which backend it is on."""
