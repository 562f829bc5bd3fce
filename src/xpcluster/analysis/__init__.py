"""From a table to findings. Nothing here knows of the command line.

`pipeline` has the steps in order. It uses `gaps`, `outliers`, `scaled_rows`, `number_of_clusters`, `fitting`,
`scoring` and `stability`, and returns `findings`, with the `saved_model` and the clusters' `profiles`.
`model_file` is that model as JSON, and `outputs` writes the files.
"""
