export default () => <><h2 id="returns">Returns</h2><p>Send it back within a month.</p></>;
