"""From text boxes to the graph that the model takes."""
