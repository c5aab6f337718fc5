"""Pictures of a rig. OpenGL is touched only by a child process, as a bad driver may abort it."""
