"""An editor that fills the screen. Its lowest quarter is a button that saves note.txt, as ctrl+s does."""

import tkinter as tk
from pathlib import Path


def main() -> None:
    root = tk.Tk()
    root.geometry(f"{root.winfo_screenwidth()}x{root.winfo_screenheight()}+0+0")
    text = tk.Text(root, insertofftime=0)

    def save(*_: object) -> None:
        Path("saving").write_text(text.get("1.0", "end-1c"))
        Path("saving").replace("note.txt")
        button.config(text="Saved")

    button = tk.Button(root, text="Save", command=save)
    text.place(relwidth=1, relheight=0.75)
    button.place(rely=0.75, relwidth=1, relheight=0.25)
    # Without a window manager, nobody else gives out the focus.
    text.bind("<Button-1>", lambda _: text.focus_force())
    text.bind("<Control-s>", save)
    root.wait_visibility()
    root.update()
    print("ready", flush=True)
    root.mainloop()


if __name__ == "__main__":
    main()
