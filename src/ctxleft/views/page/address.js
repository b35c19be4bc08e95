// Keeps what is picked in the address, so that a reload, Back and a link all return to it.

// The history keeps this with each address that the page wrote, to tell those from a link.
const OWN_ADDRESS = "picked";

// The request after the last is "Now", and an address without one means the end too.
function readAddress(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const request = Number.parseInt(fields.get("request"));
  return {
    position: request > 0 ? request - 1 : lastPosition,
    consumer: consumers.find(({ number }) => String(number) === fields.get("consumer")),
  };
}

// A step replaces the address, so that Back undoes a choice and not each press of a key.
function writeAddress({ position, consumer }, isStep) {
  const hash = `#request=${position + 1}${consumer ? `&consumer=${consumer.number}` : ""}`;
  if (hash === location.hash) return;
  if (isStep) history.replaceState(OWN_ADDRESS, "", hash);
  else history.pushState(OWN_ADDRESS, "", hash);
}
