declare module "roundpen:plugin/*" {
  const functions: any;
  export default functions;
}

declare module "wasi:random/random@0.2.0" {
  const functions: { getRandomU64(): bigint };
  export default functions;
}
