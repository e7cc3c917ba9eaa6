// The body of the onchange handler of the file field. It sends the file a piece at a time, and waits for the
// kernel's receipt of each: a widget that is changed again before the kernel answers keeps only its last value.
const PIECE = 1 << 20;
const root = this.closest(".strcr-chooser");
const [channel, receipt] = ["channel", "receipt"].map((name) => root.querySelector(`.strcr-${name} input`));
const status = root.querySelector("output");
const file = this.files[0];
const isWanted = () => this.isConnected && this.files[0] === file;
const encoded = (blob) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
const send = async () => {
  if (file.size > this.dataset.largestMb * 1e6) throw new Error(`it is over ${this.dataset.largestMb} MB.`);
  for (let start = 0; start === 0 || start < file.size; start += PIECE) {
    const [ticket, piece] = [String(Math.random()), await encoded(file.slice(start, start + PIECE))];
    if (!isWanted()) return;
    status.textContent = `Sending, ${Math.floor((100 * start) / (file.size || 1))}%`;
    channel.value = JSON.stringify([ticket, file.name, file.size, start, piece]);
    channel.dispatchEvent(new Event("change", { bubbles: true }));
    while (isWanted() && receipt.value !== ticket) await new Promise((resume) => setTimeout(resume, 10));
  }
  if (isWanted()) status.textContent = "";
};
status.textContent = "";
if (file) send().catch((error) => (status.textContent = `Cannot read ${file.name}: ${error.message}`));
