"""The pushing arm: CAVIN from point clouds."""
