"""A window that shows an environment's pictures, and knows which keys are held."""

import os
from typing import Any

from sim.render.renderers import CannotRender

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # which would spoil --json

import pygame

LEAST_PIXELS = 480  # a smaller picture is enlarged


class Closed(Exception):
    pass


class Window:
    """Raises CannotRender if there is no display."""

    def __init__(self, title: str) -> None:
        try:
            pygame.display.init()
        except pygame.error as error:
            raise CannotRender(f"There is no display ({error}).") from error
        is_hidden = pygame.display.get_driver() in ("offscreen", "dummy")
        if is_hidden and not os.environ.get("SDL_VIDEODRIVER"):
            self.close()
            raise CannotRender("There is no display.")
        pygame.display.set_caption(title)
        self._clock, self._held = pygame.time.Clock(), set[str]()

    def show(self, picture: Any) -> None:
        surface = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        surface = pygame.transform.scale_by(surface, -(-LEAST_PIXELS // max(picture.shape[:2])))
        screen = pygame.display.get_surface() or pygame.display.set_mode(surface.get_size())
        screen.blit(surface, (0, 0))
        pygame.display.flip()

    def keys_after(self, step_s: float) -> set[str]:
        """Waits out the step. Gives the keys that were down in it, however briefly."""
        self._clock.tick(1 / step_s)
        tapped = set()
        for event in pygame.event.get():
            name = pygame.key.name(event.key) if hasattr(event, "key") else ""
            if event.type == pygame.QUIT or name == "escape":
                raise Closed
            if event.type == pygame.KEYDOWN:
                self._held.add(name)
                tapped.add(name)
            elif event.type == pygame.KEYUP:
                self._held.discard(name)
        return self._held | tapped

    def close(self) -> None:
        pygame.display.quit()
