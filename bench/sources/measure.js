// What is timed. It is another script than the profile's, so that the gain is not a fit to one input.
function distance(a, b) {
    var row = [];
    for (var j = 0; j <= b.length; j++) row.push(j);
    for (var i = 1; i <= a.length; i++) {
        var next = [i];
        for (j = 1; j <= b.length; j++)
            next.push(Math.min(row[j] + 1, next[j - 1] + 1, row[j - 1] + (a.charCodeAt(i - 1) === b.charCodeAt(j - 1) ? 0 : 1)));
        row = next;
    }
    return row[b.length];
}
function Queue() { this.head = this.tail = null; }
Queue.prototype.add = function (value) {
    var cell = { value: value, next: null };
    if (this.tail) this.tail.next = cell; else this.head = cell;
    this.tail = cell;
};

var queue = new Queue(), sum = 0;
for (var n = 0; n < 6000; n++) queue.add("item" + n * n * 31);
for (var cell = queue.head; cell.next; cell = cell.next) sum += distance(cell.value, cell.next.value);
sum;
