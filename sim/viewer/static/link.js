// The page's address names an episode and a time in seconds: #episode=3&t=21.4

export function linked() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [episode, seconds] = ["episode", "t"].map((name) => Number.parseFloat(fields.get(name)));
  return {
    episode: Number.isInteger(episode) && episode >= 0 ? episode : undefined,
    ms: Number.isFinite(seconds) ? 1000 * seconds : undefined,
  };
}

export const linkTo = (episode, ms) => `#episode=${episode}${ms === undefined ? "" : `&t=${ms / 1000}`}`;
