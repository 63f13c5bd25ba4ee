"""Models of how a robot moves in the plane under velocity commands.

An action starts with the commanded velocity. The state that a step predicts is the displacement
since the last observation.
"""
