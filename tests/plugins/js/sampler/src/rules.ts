// Types take up lines here that the bundle lacks.
export interface Move {
  from: string;
  to: string;
}

class IllegalMove extends Error {
  name = "IllegalMove";
}

export function judge(move: Move): void {
  if (move.from === move.to) {
    throw new IllegalMove(`${move.from} goes nowhere`);
  }
}
